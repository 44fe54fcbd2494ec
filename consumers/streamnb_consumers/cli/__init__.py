"""The command line. Each command imports heavy libraries inside its function, so that --help is fast."""
