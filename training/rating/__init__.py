"""Will a driver rate a trip badly?"""
