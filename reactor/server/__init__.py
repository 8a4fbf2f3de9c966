"""What reactor serves over HTTP: the eviction webhook, the health probes and the metrics.

Every replica serves the webhook, whether or not it leads. `evictions` handles the request, `token`
checks that it comes from the API server, and `reviews` parses the AdmissionReview and builds the
answer. `gate` gets a ruling from `reactor.eviction` in the time allowed, and makes the API calls
that confirm it. `refusals` notes a refused eviction on its pod, so that the leader starts a move.
`standstill` notices when nobody has led for so long that refusing does no good. The docstring of
`reactor.eviction` follows one eviction through all of this.

`probes` serves /healthz, /readyz and /metrics. `listener` runs an HTTP listener, and `certificate`
reloads the webhook's certificate when its files change.
"""
