"""Which remedy, if any, makes a classifier from the source work on the target's real images?"""
