apiVersion: v2
name: quadrat
description: Counts unique users over billions of events
type: application
version: 0.1.0
appVersion: 0.1.0
# For a StatefulSet that deletes its volumes.
kubeVersion: ">=1.27.0-0"
