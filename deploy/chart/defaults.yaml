# Generated from cloud/linode/internal/spec/table.go by `make generate`.
fields:
  algorithm:
    allowed: roundrobin, leastconn, source, ring_hash
    key: default-algorithm
    pattern: (?i)^(roundrobin|leastconn|source|ring_hash)[,\s\v\x85\pZ]*$
    standard: roundrobin
  check-attempts:
    allowed: 1 to 30
    bounds:
    - 1
    - 30
    key: check-attempts
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
    standard: "2"
  check-body:
    allowed: text
    key: check-body
  check-interval:
    allowed: 2 to 3600
    bounds:
    - 2
    - 3600
    key: check-interval
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
    standard: "5"
  check-passive:
    allowed: true, false
    key: check-passive
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
    standard: "true"
  check-path:
    allowed: letters, digits and /-_%?&=.
    key: check-path
    pattern: (?i)^([a-zA-Z0-9/_%?&=.-]+)[,\s\v\x85\pZ]*$
    standard: /
  check-timeout:
    allowed: 1 to 30
    bounds:
    - 1
    - 30
    key: check-timeout
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
    standard: "3"
  check-type:
    allowed: none, connection, http, http_body
    key: check-type
    pattern: (?i)^(none|connection|http|http_body)[,\s\v\x85\pZ]*$
  protocol:
    allowed: tcp, http, https, udp
    key: default-protocol
    pattern: (?i)^(tcp|http|https|udp)[,\s\v\x85\pZ]*$
    standard: tcp
  proxy-protocol:
    allowed: none, v1, v2
    key: default-proxy-protocol
    pattern: (?i)^(none|v1|v2)[,\s\v\x85\pZ]*$
    standard: none
  stickiness:
    allowed: none, table, http_cookie, session, source_ip
    key: default-stickiness
    pattern: (?i)^(none|table|http_cookie|session|source_ip)[,\s\v\x85\pZ]*$
  tls-secret-name:
    allowed: a Secret's name
    forbidden: (?i)[-.a-z0-9]{254}
    pattern: (?i)^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)[,\s\v\x85\pZ]*$
  udp-check-port:
    allowed: 1 to 65535
    bounds:
    - 1
    - 65535
    key: udp-check-port
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
    standard: "80"
keys:
  backend-ipv4-range:
    allowed: an IPv4 CIDR
    exclusive: true
    pattern: (?i)^(((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])/(3[0-2]|[12]?[0-9]))[,\s\v\x85\pZ]*$
  backend-subnet-id:
    allowed: a numeric ID
    pattern: (?i)^([+]?[0-9]+|-0+)[,\s\v\x85\pZ]*$
  backend-subnet-name:
    allowed: text
  backend-vpc-name:
    allowed: text
  check-attempts:
    allowed: 1 to 30
    bounds:
    - 1
    - 30
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
  check-body:
    allowed: text
  check-interval:
    allowed: 2 to 3600
    bounds:
    - 2
    - 3600
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
  check-passive:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  check-path:
    allowed: letters, digits and /-_%?&=.
    pattern: (?i)^([a-zA-Z0-9/_%?&=.-]+)[,\s\v\x85\pZ]*$
  check-timeout:
    allowed: 1 to 30
    bounds:
    - 1
    - 30
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
  check-type:
    allowed: none, connection, http, http_body
    pattern: (?i)^(none|connection|http|http_body)[,\s\v\x85\pZ]*$
  default-algorithm:
    allowed: roundrobin, leastconn, source, ring_hash
    pattern: (?i)^(roundrobin|leastconn|source|ring_hash)[,\s\v\x85\pZ]*$
  default-protocol:
    allowed: tcp, http, https, udp
    pattern: (?i)^(tcp|http|https|udp)[,\s\v\x85\pZ]*$
  default-proxy-protocol:
    allowed: none, v1, v2
    pattern: (?i)^(none|v1|v2)[,\s\v\x85\pZ]*$
  default-stickiness:
    allowed: none, table, http_cookie, session, source_ip
    pattern: (?i)^(none|table|http_cookie|session|source_ip)[,\s\v\x85\pZ]*$
  enable-ipv6-backends:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  enable-ipv6-ingress:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  enforce-source-ranges:
    allowed: true, since a Service's own source ranges win over every default
    pattern: (?i)^(true|t|yes|y|on|1)[,\s\v\x85\pZ]*$
  firewall-acl:
    allowed: 'JSON with one of allowList and denyList, as in {"allowList": {"ipv4":
      ["192.0.2.0/24"], "ipv6": []}}'
  firewall-id:
    allowed: a numeric ID
    pattern: (?i)^([+]?[0-9]+|-0+)[,\s\v\x85\pZ]*$
  frontend-ipv4-range:
    allowed: an IPv4 CIDR
    pattern: (?i)^(((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])/(3[0-2]|[12]?[0-9]))[,\s\v\x85\pZ]*$
  frontend-ipv6-range:
    allowed: an IPv6 CIDR
    pattern: (?i)^([0-9a-f]*:[0-9a-f:.]+/[0-9]{1,3})[,\s\v\x85\pZ]*$
  frontend-subnet-id:
    allowed: a numeric ID
    pattern: (?i)^([+]?[0-9]+|-0+)[,\s\v\x85\pZ]*$
  frontend-subnet-name:
    allowed: text
  frontend-vpc-name:
    allowed: text
  hostname-only-ingress:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  ip-mode:
    allowed: auto, proxy, vip
    pattern: (?i)^(auto|proxy|vip)[,\s\v\x85\pZ]*$
  node-selector:
    allowed: a label selector, such as pool=edge
    pattern: (?i)^(((!\s*((?-i:[a-z0-9]([-a-z0-9.]*[a-z0-9])?)/)?[a-z0-9]([-\w.]{0,61}[a-z0-9])?|((?-i:[a-z0-9]([-a-z0-9.]*[a-z0-9])?)/)?[a-z0-9]([-\w.]{0,61}[a-z0-9])?(\s*(=|==|!=)\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?|\s*[<>]\s*[0-9]+|\s+(?-i:in|notin)\s*\(\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?(\s*,\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?)*\s*\))?)(\s*,\s*(!\s*((?-i:[a-z0-9]([-a-z0-9.]*[a-z0-9])?)/)?[a-z0-9]([-\w.]{0,61}[a-z0-9])?|((?-i:[a-z0-9]([-a-z0-9.]*[a-z0-9])?)/)?[a-z0-9]([-\w.]{0,61}[a-z0-9])?(\s*(=|==|!=)\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?|\s*[<>]\s*[0-9]+|\s+(?-i:in|notin)\s*\(\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?(\s*,\s*([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?)*\s*\))?))*)?)[,\s\v\x85\pZ]*$
  nodebalancer-id:
    allowed: a numeric ID
    exclusive: true
    pattern: (?i)^([+]?[0-9]+|-0+)[,\s\v\x85\pZ]*$
  nodebalancer-name:
    allowed: 3 to 32 letters, digits, - or _, not ending in a hyphen and 12 hex digits
    exclusive: true
    forbidden: (?i)-[0-9a-f]{12}$
    pattern: (?i)^([a-z0-9_-]{3,32})[,\s\v\x85\pZ]*$
  nodebalancer-type:
    allowed: common, premium, enterprise, premium_40gb
    pattern: (?i)^(common|premium|enterprise|premium_40gb)[,\s\v\x85\pZ]*$
  paused:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  preserve:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  proxy-protocol:
    allowed: none, v1, v2
    pattern: (?i)^(none|v1|v2)[,\s\v\x85\pZ]*$
  reserved-ipv4:
    allowed: an IPv4 address
    exclusive: true
    pattern: (?i)^(((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])(/32)?)[,\s\v\x85\pZ]*$
  retain-reserved-ipv4:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  tags:
    allowed: 'tags of 3 to 50 characters, with commas between; none may begin with
      mooring: or mooring-'
    forbidden: (?i)(^|[,\n]) *(mooring *[:-]|[!-+\--~]{1,2} *($|[,\n]))|[!-+\--~]{51}
  take-over-from:
    allowed: a Service's metadata.uid
    exclusive: true
    pattern: (?i)^((?s:.)*[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?s:.)?)[,\s\v\x85\pZ]*$
  throttle:
    allowed: 0 to 20
    bounds:
    - 0
    - 20
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
  udp-check-port:
    allowed: 1 to 65535
    bounds:
    - 1
    - 65535
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
most: 200
prefix: service.beta.kubernetes.io/linode-loadbalancer-
retired:
  algorithm: use default-algorithm
  label: use nodebalancer-name, or set --nodebalancer-prefix
  protocol: use default-protocol
  region: LINODE_REGION sets the region
  stickiness: use default-stickiness
  tls: 'use port-443: {"protocol": "https", "tls-secret-name": "NAME"}'
