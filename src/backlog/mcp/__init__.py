"""The exec tools as a Model Context Protocol server. Its interface is its command line."""
