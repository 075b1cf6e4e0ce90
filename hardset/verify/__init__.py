"""Is this response right?"""
