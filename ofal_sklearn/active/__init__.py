"""Learning with an oracle: modAL's learners on current scikit-learn, and query strategies."""
