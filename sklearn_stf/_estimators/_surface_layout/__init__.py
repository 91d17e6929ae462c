"""Hoiem, Efros and Hebert's surface layout method, as a trainable segmenter."""
