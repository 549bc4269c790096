#!/bin/sh
# Installs MiniStack, the stand-in for DynamoDB and SQS, in a virtual environment
# under .tools. The translator lets it deploy template.yaml.
set -eu
. "$(dirname "$0")/packages.inc"

pip_install ministack ministack==1.4.21 aws-sam-translator==1.115.0
