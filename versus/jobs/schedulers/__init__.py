"""Where the benches of a run are: in threads of this process, or in the jobs of a cluster."""
