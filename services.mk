# The services: their contracts, and a demo, tests and benchmarks on real servers.

PROGRAMS := .tools/conda/bin
KAFKA := .tools/kafka/installed
DEMO_PORT ?= 7400

.PHONY: protos check-protos system-servers servers demo-services test-services soak bench-services

$(PROGRAMS)/buf:
	tools/install_servers.sh programs

system-servers:
	tools/install_servers.sh system

$(KAFKA): tools/kafka/pom.xml | system-servers
	rm -rf $(@D)
	tools/install_servers.sh kafka
	touch $@

servers: system-servers $(KAFKA) $(PROGRAMS)/buf

protos: setup
	$(BIN)/python tools/generate_protos.py

check-protos: setup $(PROGRAMS)/buf
	$(PROGRAMS)/buf lint protos
	$(PROGRAMS)/buf format --diff --exit-code protos
	$(BIN)/python tools/generate_protos.py --check

demo-services: setup system-servers $(KAFKA)
	PYTHONPATH=tests/services $(BIN)/python tools/demo_services.py $(DEMO_PORT)

test-services: test-setup servers
	$(BIN)/pytest -o faulthandler_timeout=300 tests/services

SEED ?= 1
ROUNDS ?= 1
soak: test-setup servers
	$(BIN)/python tests/soak/soak.py $(SEED) $(ROUNDS)

# PARTS picks among parity, throughput, freshness, overhead and overload. The embedded catalog
# gets the same thread settings as the services give themselves.
bench-services: setup servers
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive PYTHONPATH=tests/services $(BIN)/python -m benchmarks.services $(PARTS)
