"""From cohesion to groups of items.

- `hierarchy` finds nested groups at every level in the graph that `affinity` makes of local cohesion. It
  takes the main level from `persistence`;
- `gaps` tests whether groups are distinct, and `keywords` finds the words that set their texts apart;
- `communities` partitions one set of strong ties, into connected components or by modularity;
- `consensus` finds the communities on which the strong ties of many refits agree, and `partitions`
  the groups on which posterior draws do;
- `louvain` is the optimiser that all of them share;
- `agreement` scores how alike two partitions, or two sets of strong ties, are.

A partition is an array with a group number for each item. Groups are numbered from 1, largest first.
"""
