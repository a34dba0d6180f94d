apiVersion: v2
name: sandgate
description: A gateway between coding agents and the sandboxes where their commands run
type: application
version: 0.1.0
