apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 10.244.0.1
authentication:
  anonymous: {enabled: false}
  x509: {clientCAFile: /var/lib/pki/ca.crt}
tlsCertFile: /var/lib/pki/node.crt
tlsPrivateKeyFile: /var/lib/pki/node.key
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
makeIPTablesUtilChains: false
hairpinMode: none
failSwapOn: false
oomScoreAdj: 0
registryPullQPS: 0
# The disk and the memory are the host's, and no pod is to be evicted for what others do there.
enforceNodeAllocatable: []
evictionHard: {memory.available: 0%, nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
# A pod that outgrows its own disk is, and without waiting a minute to be measured.
volumeStatsAggPeriod: 5s
