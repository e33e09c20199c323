"""Ways to put podmend under faults, for the fault tests and the benchmark.

puppets.py has pods that fail on order, and so give the true count of failures. The rest are servers that run as threads
of the test and listen inside its node: relay.py passes bytes, apiproxy.py requests and criproxy.py calls to the real
API server and runtime, for the faults that those cannot be made to show. registry.py, webhook.py and
kubeletrelay.py serve the runtime, the API server and the kubelet themselves.
"""
