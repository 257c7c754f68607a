"""Skills are files in a shared space. Here is which ones are offered, who may change them, and publishing."""
