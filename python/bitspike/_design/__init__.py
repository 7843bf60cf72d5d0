"""In which arithmetic a network is built."""
