// The only file that is compiled for AVX-512 IFMA.
#include <immintrin.h>

#include "cpu/arithmetic/ifma_products.h"

namespace stampede::ifma {
namespace {

struct Avx512 {
  static void AddLow(Vector& sum, const Vector& x, const Vector& y) {
    sum = Vector(_mm512_madd52lo_epu64(__m512i(sum), __m512i(x), __m512i(y)));
  }
  static void AddHigh(Vector& sum, const Vector& x, const Vector& y) {
    sum = Vector(_mm512_madd52hi_epu64(__m512i(sum), __m512i(x), __m512i(y)));
  }
};

}  // namespace

template <int kDigits>
void NativeProducts<kDigits>::Multiply(Numbers<kDigits>& x, const Numbers<kDigits>& y,
                                       const Moduli<kDigits>& m) {
  Products<Avx512, kDigits>::Multiply(x, y, m);
}

template <int kDigits>
void NativeProducts<kDigits>::Square(Numbers<kDigits>& x, const Moduli<kDigits>& m) {
  Products<Avx512, kDigits>::Square(x, m);
}

template <int kDigits>
void NativeProducts<kDigits>::Pick(const Numbers<kDigits>* table, int entries, const Vector& codes,
                                   const Numbers<kDigits>& x, Numbers<kDigits>& y) {
  Products<Avx512, kDigits>::Pick(table, entries, codes, x, y);
}

template struct NativeProducts<20>;
template struct NativeProducts<30>;
template struct NativeProducts<40>;

}  // namespace stampede::ifma
