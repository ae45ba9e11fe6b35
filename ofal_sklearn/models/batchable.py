"""Which of torch's operations can run for many dropout passes at once, under ``vmap``.

An operation that is not listed here costs only speed: its module is run pass by pass.
"""

_GROUPS = (
    "__get__ size dim numel __len__ is_floating_point",
    "add sub mul div neg pow __radd__ __rsub__ __rmul__ __rdiv__ __rpow__ add_ sub_ mul_ div_",
    "abs exp log sqrt rsqrt square clamp clamp_min sum mean amax max norm normalize",
    "view view_as reshape flatten unflatten squeeze unsqueeze transpose permute expand expand_as",
    "cat stack chunk split unbind pad clone contiguous float to type_as __getitem__",
    "linear matmul mm bmm einsum conv1d conv2d conv3d conv_transpose2d",
    "batch_norm layer_norm group_norm dropout softmax log_softmax",
    "relu relu_ relu6 leaky_relu prelu elu selu gelu silu mish softplus",
    "tanh sigmoid hardtanh hardswish hardsigmoid",
    "max_pool1d max_pool2d avg_pool1d avg_pool2d",
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool2d",
)
BATCHABLE = frozenset(" ".join(_GROUPS).split())

#: The beginnings of the names of operations that draw random numbers, which ``vmap`` refuses.
RANDOM = ("rand", "normal_", "uniform", "bernoulli", "multinomial", "poisson", "gumbel")
