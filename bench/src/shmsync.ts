// The built package under test.
export * from '../../dist/index.js'
