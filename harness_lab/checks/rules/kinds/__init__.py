"""One file for each kind of rule. Each names its `Rule` subclass as `RULE`."""
