"""Domain generalisation: compare eight algorithms at an unseen site, or use them as verifiers.

The protocol is that of Zhang et al., "An Empirical Framework for Domain Generalization in Clinical Settings"
(CHIL 2021). It runs in the office only.
"""
