"""The only package that talks to the API server. It raises its own errors, from `errors`.

`client` makes every call, with what `credentials` and `kubeconfig` have found. `access` lists the
rights that reactor needs, and `probe` asks whether the API server reaches the webhook.

For reading, `watch` lists and watches one kind, `caches` keeps the store equal to the cluster, and
`events` reads Events. For writing, `writes` turns each write that the rules decide on into an API
call, and `recorder` creates Events. `background` keeps such work from delaying the webhook's
answers and the renewal of the Lease.

`lease` elects the leader. Annotations on the same Lease are how reactor's processes share what they
know: `noticeboard` has the service's settings and a pause, `leader_state` what only the leader
knows, and `ledger` the evictions that the webhook has just allowed. `earlier_leader_record` reads
what releases up to 0.3.0 have left there.
"""
