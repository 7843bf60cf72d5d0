"""The nodes of a network, and the graph that joins them."""
