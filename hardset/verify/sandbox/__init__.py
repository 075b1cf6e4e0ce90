"""Running programs that nobody has read, under Landlock, seccomp and resource limits."""
