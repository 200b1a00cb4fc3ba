"""What the commands find out: compare, diagnose, learn, advise and hunt."""
