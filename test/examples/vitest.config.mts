import base from '../../vitest.config.mts'

export default { ...base, test: { ...base.test, include: ['test/examples/*.test.mjs'] } }
