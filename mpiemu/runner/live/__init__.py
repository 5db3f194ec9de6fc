"""`run --live`: each processor is a process, and its fault is that process's death."""
