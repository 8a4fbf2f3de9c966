"""What reactor knows, in memory, and the way in which decisions read it.

The `Store` in `store` holds two sorts of entries. *Objects* are the slim copies of API objects that
the watches deliver. *Facts* are what reactor has learned or decided besides, such as the notices
about a node. `facts` lists them, `workload_state` has the one that each workload owns, and
`witness` derives those that show only at the moment when an object changes.

The code that decides, "the rules", never reads the store directly. It gets a `View`, from `view`,
which notes each question that is asked of it. The store in turn announces, for every change, which
questions may now have another answer. The controller matches the two, and so runs a decision again
exactly when something that it has read has changed. No rule has to list what it depends on.
"""
