"""Numerics that give the same bits on every CPU and with every library version.

The exponentials, logarithms, sines and FFTs of libm and NumPy differ in the last bit between
machines. The ones here are built from + − × ÷ and the square root, which IEEE 754 fixes.
"""
