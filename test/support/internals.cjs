/** What a public object keeps private, for the few states that no test could reach through the API. */
function accessOf(primitive) {
  const isKey = ({ description }) => description.startsWith('shmsync.access.')
  for (let owner = primitive; ; owner = Object.getPrototypeOf(owner)) {
    const key = Object.getOwnPropertySymbols(owner).find(isKey)
    if (key !== undefined) return primitive[key]
  }
}

module.exports = { accessOf }
