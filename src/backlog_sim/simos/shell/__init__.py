"""dash and bash as simulated programs. `sh` is dash, as on Debian."""
