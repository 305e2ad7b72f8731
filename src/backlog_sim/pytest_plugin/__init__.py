"""The pytest plugin. This module loads in every pytest run, so it imports almost nothing."""
