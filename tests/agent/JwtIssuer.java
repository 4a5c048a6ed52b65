// usage: java JwtIssuer.java
// Issues JWTs with the token's key `jwt`. For each line of input it prints one line: an RS256 and a
// PS256 token from each of 200 threads. The line `load` first loads the key store again, and `get`
// takes the key from the store again.

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.Security;
import java.security.Signature;
import java.security.spec.MGF1ParameterSpec;
import java.security.spec.PSSParameterSpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Scanner;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

class JwtIssuer {
  static final int THREADS = 200;

  public static void main(String[] args) throws Exception {
    var provider = Security.getProvider("SunPKCS11").configure("stampede.cfg");
    Security.addProvider(provider);
    var store = KeyStore.getInstance("PKCS11", provider);
    store.load(null, "any".toCharArray());
    var key = (PrivateKey) store.getKey("jwt", null);

    for (var input = new Scanner(System.in); input.hasNextLine();) {
      var line = input.nextLine();
      if (line.equals("load"))
        store.load(null, "any".toCharArray());
      if (line.equals("load") || line.equals("get"))
        key = (PrivateKey) store.getKey("jwt", null);
      System.out.println(issueAtOnce(key));
    }
  }

  static String issueAtOnce(PrivateKey key) throws Exception {
    var start = new CyclicBarrier(THREADS);
    var pairs = new ArrayList<Future<String>>();
    try (var threads = Executors.newFixedThreadPool(THREADS)) {
      for (int i = 0; i < THREADS; ++i) {
        var claims = "{\"sub\":\"" + i + "\"}";
        pairs.add(threads.submit(() -> {
          start.await();
          return issue(key, "RS256", claims) + " " + issue(key, "PS256", claims);
        }));
      }
    }
    var tokens = new ArrayList<String>();
    for (var pair : pairs) tokens.add(pair.get());
    return String.join(" ", tokens);
  }

  static String issue(PrivateKey key, String alg, String claims) throws GeneralSecurityException {
    var header = "{\"alg\":\"" + alg + "\"}";
    var body = encode(header.getBytes(US_ASCII)) + "." + encode(claims.getBytes(US_ASCII));
    var isPss = alg.equals("PS256");
    var signer = Signature.getInstance(isPss ? "RSASSA-PSS" : "SHA256withRSA");
    signer.initSign(key);
    if (isPss) {
      signer.setParameter(new PSSParameterSpec("SHA-256", "MGF1", MGF1ParameterSpec.SHA256, 32, 1));
    }
    signer.update(body.getBytes(US_ASCII));
    return body + "." + encode(signer.sign());
  }

  static String encode(byte[] bytes) {
    return Base64.getUrlEncoder().withoutPadding().encodeToString(bytes);
  }
}
