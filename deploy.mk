# Checks of the image, the compose file and the Kubernetes manifests.

DEPLOY_TOOLS := .tools/deploy/bin/promtool

.PHONY: check-deploy check-image

$(DEPLOY_TOOLS):
	tools/install_deploy_tools.sh programs

check-deploy: setup servers $(DEPLOY_TOOLS)
	$(BIN)/pytest tests/deploy

# EXTRAS names optional parts of the package to build in.
check-image:
	tools/install_deploy_tools.sh image
	EXTRAS="$(EXTRAS)" tools/check_image.sh
