scheduler: kubernetes
registry: registry.example.org/alex
kubernetes: {namespace: lab, claim: store, volumes: {/data: "claim:data"}, tolerations: [gpu]}
