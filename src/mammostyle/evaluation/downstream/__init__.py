"""Does a classifier that trains on translations do better on the target's real images?"""
