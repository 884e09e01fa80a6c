"""Generated from protos/samesong/v1 by `make protos`."""
