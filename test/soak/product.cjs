// The package under test: this checkout, or a scratch copy of it.
const { join } = require('node:path')

module.exports = require(process.env.SHMSYNC_PACKAGE ?? join(__dirname, '../..'))
