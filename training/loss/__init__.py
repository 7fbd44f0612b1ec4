"""What should a policy or a trip cost to insure?"""
