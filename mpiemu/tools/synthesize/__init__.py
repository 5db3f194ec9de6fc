"""`synthesize`: could any local rule do it?"""
