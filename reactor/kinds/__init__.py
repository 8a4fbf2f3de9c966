"""One adapter per scalable kind: where it keeps its count, and what limits a surge. Pure."""

from reactor.kinds.autoscalers import HPA, SCALED_OBJECT
from reactor.kinds.deployment import DEPLOYMENT
from reactor.kinds.rollout import ROLLOUT
from reactor.kinds.statefulset import STATEFUL_SET

WORKLOADS = (DEPLOYMENT, STATEFUL_SET, ROLLOUT)
AUTOSCALERS = (HPA, SCALED_OBJECT)
