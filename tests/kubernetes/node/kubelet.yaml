apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only the node's own network reaches it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: ["@ADDRESS@"]
clusterDomain: cluster.local
resolvConf: ""
# The rest makes it a guest on a machine that has other work.
cgroupRoot: /@NAME@
oomScoreAdj: 0
failSwapOn: false
protectKernelDefaults: true
volumePluginDir: /var/lib/volumes
evictionHard: {memory.available: 100Mi}
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
