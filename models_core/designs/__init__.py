"""Experimental designs: which runs to make, and how much they will tell."""
