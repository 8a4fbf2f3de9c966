"""The only package that talks to Kafka. It raises its own errors.

reactor uses Kafka for two things. It reads notices that nodes are leaving: `consumer` reads every
partition of their topic, and commits an offset only once its notices are stored. And it keeps a
history: `history` publishes the account of each move to another topic, and reads those back.

`connection` has the credentials, and a probe that says why a connection fails. `producer` publishes
a message and waits for its acknowledgement. `batches` limits what a compressed batch may unpack to.
"""
