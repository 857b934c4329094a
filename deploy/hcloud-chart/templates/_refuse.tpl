{{/* hcloud.refuse stops at values that the binary would refuse, before Helm has replaced a controller that works. */}}
{{- define "hcloud.refuse" -}}
{{- $v := first . }}
{{- $s := last . }}
{{- $f := $s.flags }}
{{- $on := $s.switches }}
{{- $listed := get $f "controllers" | default "*" | splitList "," }}
{{- $routesListed := and (or (has "*" $listed) (has "route" $listed) (has "node-route-controller" $listed))
      (not (has "-route" $listed)) (not (has "-node-route-controller" $listed)) }}
{{- $routesOff := or $s.scoped (has "HCLOUD_NETWORK=" $s.off) (has "HCLOUD_NETWORK_ROUTES_ENABLED=false" $s.off)
      (eq (get $f "configure-cloud-routes") "false") (eq (get $f "disable-node-manager") "true") }}
{{- $routes := and $routesListed (not $routesOff) }}
{{- $robot := and (($s.env).ROBOT_ENABLED).value (not (has "ROBOT_ENABLED=false" $s.off)) }}
{{- $noNodes := or $s.scoped (and (eq $on.node "false") (eq $on.nodeLifecycle "false") (not $routes)) }}
{{- $faults := dict
  "image.repository is Hetzner's image, which does not take this chart's arguments: name your build of hcloud-ccm, and its image.tag"
    (regexMatch "(^|/)hetznercloud/hcloud-cloud-controller-manager($|[:@])" (lower $v.image.repository))
  "there is no API token: set env.HCLOUD_TOKEN, or env.HCLOUD_TOKEN_FILE"
    (not (or (hasKey $s.env "HCLOUD_TOKEN") (hasKey $s.env "HCLOUD_TOKEN_FILE")))
  "watchNamespaces is set but names no namespace: name one, or leave it empty to serve the whole cluster"
    (and $v.watchNamespaces (not $s.scoped))
  "watchNamespaces contradicts excludeNamespaces: drop one"
    (and $s.scoped (get $f "exclude-namespaces"))
  "watchNamespaces runs no controller that writes Nodes: turn off controllers.node, nodeLifecycle and route"
    (and $s.scoped (or (eq $on.node "true") (eq $on.nodeLifecycle "true") (eq $on.route "true")))
  "every controller is off: enable one under controllers"
    (and $noNodes (or (eq $on.service "false") (has "HCLOUD_LOAD_BALANCERS_ENABLED=false" $s.off)))
  "controllers.route.enabled needs a network, and nothing in args or env that turns routes off: set networking.enabled"
    (and (eq $on.route "true") (not $s.scoped) (not $routes))
  "routes need the pods' range: set networking.enabled and networking.clusterCIDR, or controllers.route.enabled=false"
    (and $routes (not (get $f "cluster-cidr")))
  "robot.enabled contradicts routes, which cannot lead to a Robot server: set controllers.route.enabled=false"
    (and $routes $robot)
  "tlsSecrets.enabled=false contradicts tlsSecrets.namespaces: drop one"
    (and (eq (get $f "disable-tls-secrets") "true") (get $f "tls-secret-namespaces"))
  "several pods would all lead: drop args.leader-elect, or run a Deployment of one replica"
    (and (eq (get $f "leader-elect") "false") (or (eq $s.kind "DaemonSet") (gt (int $v.replicaCount) 1))) }}
{{- $found := list }}
{{- range $message, $holds := $faults }}{{ if $holds }}{{ $found = append $found $message }}{{ end }}{{ end }}
{{- with $found }}{{ fail (printf "the values cannot work:\n- %s" (join "\n- " .)) }}{{ end }}
{{- end }}
