"""Describes one workload as it is now. Start reading at `snapshot.py`.

A workload is a Deployment, a StatefulSet or an Argo Rollout. A `Snapshot` gathers it with its pods,
nodes, budgets and autoscalers, and with the *signals* about them: the evidence that a pod has to
leave its node. The other files answer questions about a snapshot. None of them does any I/O.

During a move, reactor runs a second pod, the *spare*, beside the *old pod* that has to leave.
`move_pods` works out which pod has which role, and `running_move` brings the move's stored record
up to date with what those pods show.

    observe          reads a snapshot from the store
    second_copy      may a spare run beside this pod, and could it stand in for it?
    rollout          is a rollout under way, and will it replace the pod by itself?
    tolerations      when does a NoExecute taint have the pod deleted?
    spot_returns     when is it due to leave its on-demand node?
    pauses           is reactor paused for it, fully or for optional moves?
    stages           where did a new pod's time go, and who took the reserve?
    volumes          can two nodes use this claim at once?
    replicas         do enough other pods serve, so that no spare is needed?
    do_not_disrupt   does an annotation or a budget ask for the pod to stay?
    budgets          does a PodDisruptionBudget hold the pod, and should reactor create one?
    webhook_hold     would reactor's webhook refuse the pod's eviction?
    serving          which containers answer requests, and is there a cloud's load balancer?
    traffic          how long do both pods run, and how is the old one taken out of its Services?
    margin           how long does a spare need, and is a spot notice long enough for that?
    stop_time        must the pod stop now, to shut down cleanly before its node goes?
    place            with no spare: is another node ready for the next pod?
    arrival          where do the new pods run?
"""
