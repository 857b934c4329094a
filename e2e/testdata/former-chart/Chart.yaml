apiVersion: v2
name: ccm-linode
description: A stand-in with the object names, immutable fields, arguments and permissions of Linode's chart
version: 0.0.1
