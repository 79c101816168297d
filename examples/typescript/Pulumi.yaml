name: operators
description: A catalog and an operator, in TypeScript
runtime:
  name: nodejs
  options:
    # Node.js runs TypeScript by itself.
    typescript: false
