# Generated from the code by `make generate`. The chart checks env against it.
defaultsPrefix: HCLOUD_LOAD_BALANCERS_
variables:
  HCLOUD_DEBUG:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_INSTANCES_ADDRESS_FAMILY:
    allowed: ipv4, ipv6, dualstack
    pattern: (?i)^(ipv4|ipv6|dualstack)[,\s\v\x85\pZ]*$
  HCLOUD_INSTANCES_ZONE_LABEL_ENABLED:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE:
    allowed: round_robin, least_connections
    pattern: (?i)^(round_robin|least_connections)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_DISABLE_IPV6:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_ENABLED:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL:
    allowed: 3s to 60s
    bounds:
    - 3
    - 60
    duration: true
    unset:
    - "0"
    - 0s
  HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES:
    allowed: 1 to 5
    bounds:
    - 1
    - 5
    pattern: (?i)^([+-]?[0-9]+)[,\s\v\x85\pZ]*$
    unset:
    - "0"
    - 0s
  HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_TIMEOUT:
    allowed: 1s to 60s
    bounds:
    - 1
    - 60
    duration: true
    unset:
    - "0"
    - 0s
  HCLOUD_LOAD_BALANCERS_LOCATION:
    allowed: a name such as fsn1
    pattern: (?i)^([a-z0-9][a-z0-9-]{0,62})[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_NETWORK_ZONE:
    allowed: a name such as eu-central
    pattern: (?i)^([a-z0-9][a-z0-9-]{0,62})[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_PRIVATE_SUBNET_IP_RANGE:
    allowed: a private IPv4 CIDR
    pattern: (?i)^((10[.](25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])|172[.](1[6-9]|2[0-9]|3[01])|192[.]168)[.](25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.](25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])/(3[0-2]|[12]?[0-9]))[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_TYPE:
    allowed: a name such as lb11
    pattern: (?i)^([a-z0-9][a-z0-9-]{0,62})[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_METRICS_ADDRESS:
    allowed: an address such as :8233
    pattern: (?i)^(([^:]*|\[.*\]):[+]?0*([1-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))[,\s\v\x85\pZ]*$
  HCLOUD_METRICS_ENABLED:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_NETWORK:
    allowed: text
  HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_NETWORK_ROUTES_ENABLED:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  HCLOUD_SERVER_CACHE_MAX_AGE:
    allowed: a duration such as 30s
    forbidden: (?i),
    pattern: (?i)^([+-]?0|(?-i:[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+))[,\s\v\x85\pZ]*$
  HCLOUD_SERVER_CACHE_MODE:
    allowed: all, one, off
    pattern: (?i)^(all|one|off)[,\s\v\x85\pZ]*$
  ROBOT_CACHE_TIMEOUT:
    allowed: a duration such as 30s
    forbidden: (?i),
    pattern: (?i)^([+-]?0|(?-i:[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+))[,\s\v\x85\pZ]*$
  ROBOT_ENABLED:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  ROBOT_FORWARD_INTERNAL_IPS:
    allowed: true, false
    pattern: (?i)^(true|t|yes|y|on|1|false|f|no|n|off|0)[,\s\v\x85\pZ]*$
  ROBOT_RATE_LIMIT_WAIT_TIME:
    allowed: a duration such as 30s
    forbidden: (?i),
    pattern: (?i)^([+-]?0|(?-i:[+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+))[,\s\v\x85\pZ]*$
