// usage: java SpringVaultUser.java MESSAGE ITS_SIGNATURE ITS_CIPHERTEXT
// Uses the keys `sig` and `enc` at VAULT_ADDR through Spring Vault, and prints the results as JSON.

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.vault.authentication.TokenAuthentication;
import org.springframework.vault.client.VaultEndpoint;
import org.springframework.vault.core.VaultTemplate;
import org.springframework.vault.support.Plaintext;
import org.springframework.vault.support.Signature;
import tools.jackson.databind.json.JsonMapper;

class SpringVaultUser {
  public static void main(String[] args) {
    var endpoint = VaultEndpoint.from(System.getenv("VAULT_ADDR"));
    var token = new TokenAuthentication(System.getenv("VAULT_TOKEN"));
    var transit = new VaultTemplate(endpoint, token).opsForTransit();
    var message = Plaintext.of(args[0]);
    var signature = Signature.of(args[1]);
    var results = new HashMap<String, Object>();

    results.put("names", transit.getKeys());
    var key = transit.getKey("sig");
    var latest = (Map<?, ?>) key.getKeys().get(String.valueOf(key.getLatestVersion()));
    results.put("publicKey", latest.get("public_key"));

    results.put("signature", transit.sign("sig", message).getSignature());
    results.put("verifies", transit.verify("sig", message, signature));
    results.put("verifiesAnotherMessage", transit.verify("sig", Plaintext.of("other"), signature));

    results.put("plaintext", transit.decrypt("enc", args[2]));
    var single = Stream.of(transit.encrypt("enc", message));
    var batch = transit.encrypt("enc", List.of(message, message)).stream().map(each -> each.get());
    var ciphertexts = Stream.concat(single, batch).map(each -> each.getCiphertext());
    results.put("ciphertexts", ciphertexts.toList());

    System.out.println(new JsonMapper().writeValueAsString(results));
  }
}
