source .ci/lib.sh

npm test
npm run demo
