"""The published methods that samesong is compared with."""
