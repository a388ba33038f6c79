"""The built-in aggregators and attentions of gnnx."""
