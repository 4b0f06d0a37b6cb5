"""The exact sweep over weights, scales and states, and the moves that it is made of."""
