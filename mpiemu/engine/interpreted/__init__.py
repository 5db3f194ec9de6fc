"""The python backend: handlers are called as they are written."""
