"""The parts of modAL that no longer run, or that only its uninstallable 0.4.2 has, written anew."""
