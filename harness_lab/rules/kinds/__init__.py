"""One file for each kind of rule. `rules.registry` finds every `Rule` defined here."""
